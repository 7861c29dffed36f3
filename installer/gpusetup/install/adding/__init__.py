"""From what `add`, `remove` and `upgrade` were asked to the recipe that a stack gets."""
