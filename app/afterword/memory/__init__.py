"""Episodes, notes and projects, and the one filter over them."""
