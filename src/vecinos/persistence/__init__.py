"""Saving and loading models. Nothing that is saved is ever run.

A model is one JSON document and some raw arrays. `file` keeps them in a zip, and `folder` in a
folder of shards. `format_2` is the document that both write. `format_1` brings an older one up to
it. Each spells out its own keys, so no name in the code is part of a format.
"""
