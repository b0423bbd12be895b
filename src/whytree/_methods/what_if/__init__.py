"""What the model would give if one column alone were different."""
