"""Gates: the checks that a step's work must pass, as its `validation_schema` declares them."""
