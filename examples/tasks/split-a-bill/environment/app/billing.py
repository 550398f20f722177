def split(total, weights):
    """Divide `total` cents in proportion to `weights`."""
    whole = sum(weights)
    return [round(total * weight / whole) for weight in weights]
