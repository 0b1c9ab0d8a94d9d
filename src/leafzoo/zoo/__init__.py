"""The upkeep of the zoo: measure its models, shelve them and publish them."""
