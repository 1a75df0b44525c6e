"""The sentence for each kind of `Notice`.

A kind has one line in a table of this package. That is a template, a pair of them for one and for
many, or a function of the notice for a sentence that varies more. `templates.filled` lists the
values that a template can show.
"""

from vecinos.display import Text
from vecinos.errors import listing
from vecinos.language import _
from vecinos.notices import Notice
from vecinos.text.notices import files, queries, tables, validation
from vecinos.text.notices.templates import filled

WORDING = files.WORDING | tables.WORDING | validation.WORDING | queries.WORDING


def notice_text(notice: Notice) -> Text:
    if notice.kind not in WORDING:  # A later release may have saved it in a model file.
        return Text([f"{notice.kind}: {listing(notice.columns)}".removesuffix(": ")])
    wording = WORDING[notice.kind]
    message = wording(notice) if callable(wording) else filled(wording, notice)
    if place := notice.details.get("partition"):  # The notice comes from a task on a cluster.
        message = _("in {place}: {message}", place=place, message=message)
    return Text([message])
