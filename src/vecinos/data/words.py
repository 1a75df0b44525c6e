"""Its last caller is moving to `spelling`."""

from vecinos.data.spelling import positive_position

marked_value = positive_position
