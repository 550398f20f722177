def free_slots(busy, opens, closes):
    """List the free (start, end) stretches between `opens` and `closes`."""
    busy.sort()
    free = []
    cursor = opens
    for start, end in busy:
        if start >= cursor:
            free.append((cursor, start))
        cursor = end
    free.append((cursor, closes))
    return free
