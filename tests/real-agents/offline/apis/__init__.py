"""One module for each provider's API: `read` takes its request, and `events` is its stream."""
