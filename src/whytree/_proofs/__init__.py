"""What methods share: questions, rules, written conditions, draws, bins and plans."""
