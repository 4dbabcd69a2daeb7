"""Loss models: their families, fitting, selection and file format."""
