"""Long, bounded runs that look for faults and not for speed. Each prints JSON, and exits 1 on a fault."""
