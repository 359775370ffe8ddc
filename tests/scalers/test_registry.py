import subprocess
import sys

PROGRAM = """
import gc
from scalers import registry

kind = registry.find("kafka")
young = []
registry.find("kafka")
walked = {id(each) for each in gc.get_objects()}
print(id(kind) in walked, id(young) in walked)
"""


def test_collections_skip_what_was_imported_for_a_scaler_and_nothing_later():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split() == ["False", "True"]
