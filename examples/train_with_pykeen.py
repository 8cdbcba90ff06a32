"""Plain PyKEEN on an export, with no sitekg code.

    sitekg export --city chicago --as triples --out chicago.tsv
    python examples/train_with_pykeen.py chicago.tsv brand:Starbucks [EPOCHS]

This trains on everything. To evaluate, see train_on_split.py.
"""

import sys

from pykeen.models import DistMult
from pykeen.predict import predict_target
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

path, brand, *epochs = sys.argv[1:]
triples = TriplesFactory.from_path(path)
model = DistMult(triples_factory=triples, embedding_dim=64, random_seed=0)
loop = SLCWATrainingLoop(model=model, triples_factory=triples, optimizer_kwargs={"lr": 0.02})
loop.train(triples, num_epochs=int(epochs[0]) if epochs else 50, batch_size=4096, use_tqdm=False)

# PyKEEN would rank every entity, so the regions are named.
regions = [label for label in triples.entity_to_id if label.startswith("region:")]
ranked = predict_target(
    model, head=brand, relation="hasSiteIn", triples_factory=triples, targets=regions
)
print(ranked.filter_triples(triples).df.head(5)[["tail_label", "score"]].to_string(index=False))
