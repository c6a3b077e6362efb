"""Why two of the published figures differ from ours."""
