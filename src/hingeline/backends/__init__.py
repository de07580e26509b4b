"""Where rows live, and how a computation reaches them."""
