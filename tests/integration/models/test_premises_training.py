import numpy as np

from kg_models.premises.training import POSITIVE_COUNT, sample_lists, train_network


def test_train_network_on_sample_town_ranks_vacated_sites_above_other_points(sample):
    tables, flags = sample_lists(sample, 1, np.random.default_rng(0))
    network = train_network([(tables[::2], flags[::2])], epoch_count=20)
    logits = network.compute_logits(tables[1::2].astype(np.float32))
    assert (logits[:, :1] > logits[:, 5 * POSITIVE_COUNT :]).mean() > 0.6
