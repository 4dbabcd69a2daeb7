"""The types of everything that is stored. Stages hand each other these, and the JSON Schemas come from them."""
