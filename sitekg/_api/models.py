"""Training, and the base of a ranker."""

from kg_core.city import City as City
from kg_core.market import Market as Market
from kg_models.base import Ranker as Ranker
from kg_services.model_manager import TrainingSummary as TrainingSummary
from kg_services.model_manager import train as train
