"""Models of whether a consumer orders. torch loads only when a network is asked for."""

from lib.consumers.models.base import MODELS, Model, Weights, make_model, restore_model

__all__ = ["MODELS", "Model", "Weights", "make_model", "restore_model"]
