"""The proof that a stack's packages can be imported."""
