"""The benchmark."""

from kg_models.evaluation.results import BenchmarkResult as BenchmarkResult
from kg_services.benchmark import benchmark as benchmark
from kg_services.evaluation import evaluate as evaluate
