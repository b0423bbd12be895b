"""How a model works: what its columns do, alone and in pairs."""
