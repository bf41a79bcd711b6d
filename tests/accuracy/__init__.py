"""The proving ground: programs that measure themselves, and what profgate shows of them."""
