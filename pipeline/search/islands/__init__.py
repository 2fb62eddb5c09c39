"""Makes large sets, by gathering many small searches (islands) into shards, or by merging."""
