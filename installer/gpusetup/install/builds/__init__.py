"""Packages that are built from source, against a finished stack."""
