"""Running ns-2 and ns-3, and judging a model's replay against measured runs."""
