"""Folders of source that are built in a finished stack, such as the project itself."""
