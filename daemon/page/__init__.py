"""The live page: its routes, and what they tell the browser."""
