"""The thin layer under the choicelab notebooks: one package per study."""
