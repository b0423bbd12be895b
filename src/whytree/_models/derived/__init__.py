"""Steps that whytree cannot see through. Their outputs become columns beside the raw ones."""
