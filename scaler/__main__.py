from scaler.cli import app

app(prog_name="scaler")
