"""English words and names: the rules that the extractors share with the packages below them."""
