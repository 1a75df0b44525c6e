"""Saving and loading models. Nothing that is saved is ever run.

A model is one JSON document and some raw arrays. `file` keeps them in a zip, and `folder` in a
folder of shards. `format_3` declares the document, and `writing` and `reading` convert between it
and the code's types. `migration` upgrades a document of an older format before it is read.
"""
