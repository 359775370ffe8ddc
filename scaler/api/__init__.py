"""The resources as typed models. The CRDs are generated from them."""
