"""The front end that needs no extension module."""
