"""Name the crop, disease, pest or weed in a photo."""
