"""Train with plain PyKEEN on an exported split, and write predictions for `sitekg evaluate`.

sitekg export --city chicago --as split --protocol paper --out split
python examples/train_on_split.py split predictions.csv [EPOCHS]
sitekg evaluate predictions.csv --city chicago --protocol paper
"""

import csv
import sys
from pathlib import Path

import torch
from pykeen.models import DistMult
from pykeen.training import LCWATrainingLoop
from pykeen.triples import TriplesFactory

split_directory, output_path, *epochs = sys.argv[1:]
labels = Path(split_directory, "entities.tsv").read_text(encoding="utf-8").split("\n")
# POIs are left out: they are most of the entities, and add nothing to `hasSiteIn`.
entities = [label for label in labels if label.startswith(("brand:", "region:", "category:"))]
training = TriplesFactory.from_path(
    Path(split_directory, "train.tsv"),
    entity_to_id={label: index for index, label in enumerate(entities)},
)

model = DistMult(
    triples_factory=training,
    embedding_dim=32,
    entity_constrainer=None,
    regularizer=None,
    loss="crossentropy",
    random_seed=0,
)
loop = LCWATrainingLoop(
    model=model, triples_factory=training, optimizer_kwargs={"lr": 0.02, "weight_decay": 1e-4}
)
loop.train(training, num_epochs=int(epochs[0]) if epochs else 10, batch_size=128, use_tqdm=False)

regions = [label for label in entities if label.startswith("region:")]
region_ids = torch.tensor([training.entity_to_id[region] for region in regions])
with open(output_path, "w", newline="", encoding="utf-8") as file, torch.no_grad():
    writer = csv.writer(file)
    writer.writerow(["brand", "region_id", "score"])
    for brand in (label for label in entities if label.startswith("brand:")):
        query = [training.entity_to_id[brand], training.relation_to_id["hasSiteIn"]]
        scores = model.predict_t(torch.tensor([query]), tails=region_ids)[0]
        writer.writerows(zip([brand] * len(regions), regions, scores.tolist(), strict=True))
