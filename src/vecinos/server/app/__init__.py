"""`vecinos app`: the jobs of `workflows`, in the browser.

All the work lives on the server, in a `Workspace`. The page sends it actions, and shows the HTML
that `templates` make of it. Long jobs are `Command`s, which run in a process that can be killed.
"""
