"""Why a model predicts what it does: its voters, similar rows, and the importance of columns."""
