"""Kept current from the stores: lists, owners and judgements. They emit signals, and know no page.

Every order of a kind is sorted after its first list and then kept by binary search, so no request sorts. A
search by words or labels costs one pass, and is then kept up to date too.
"""
