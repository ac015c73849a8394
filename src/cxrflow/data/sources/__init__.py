"""From a source's files and its label sheet to the manifest."""
