"""The kinds of Plan, each described by the traits that other code asks about. A new kind is a line in this table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    words: str  # filled in by `Plan.describe`
    split_noun: str = "split"
    partitions: bool = False  # each main draw deals all the rows into known folds
    subsamples: bool = False  # each main draw tests a random share of the rows
    ordered: bool = False  # each split tests on later rows than it trains on
    hides_folds: bool = False  # a split stands for a whole repeat of CV, whose folds were not recorded
    same_rows: bool = False  # every repeat scores the same rows, each once
    inner_folds: bool = False
    halves: bool = False
    smaller_fits: bool = False  # extra draws with fewer folds show the learning curve
    bootstrap: bool = False  # each main draw trains on a resample, and tests the rows that it left out
    fixed_models: bool = False  # the models were trained elsewhere, and every row tests them
    no_interval: str = ""  # why no method suits it, with the remedy

    @property
    def tests_every_row(self) -> bool:
        return self.partitions or self.hides_folds

    @property
    def random_splits(self) -> bool:
        """Whether the splits are alike, so that one ratio of test to training rows describes them."""
        return self.partitions or self.subsamples

    @property
    def one_test_set(self) -> bool:
        return self.fixed_models or (self.subsamples and self.same_rows)


# The keys are stored in saved runs, and shown as a summary's `design.kind`.
SCHEMES = {
    "kfold": Traits("{folds} folds{repeats}", "fold", partitions=True, same_rows=True),
    "nested": Traits("nested CV, {folds} folds{repeats}", "fold", partitions=True, same_rows=True, inner_folds=True),
    "thorough": Traits(
        "{folds} folds{repeats}, with a 5-fold run for the learning curve",
        "fold",
        partitions=True,
        same_rows=True,
        smaller_fits=True,
    ),
    "subsampling": Traits("{draws} random subsamples", subsamples=True),
    "paired_halves": Traits("{draws} random subsamples, repeated within paired halves", subsamples=True, halves=True),
    "holdout": Traits("one holdout split", subsamples=True, same_rows=True),
    "bootstrap": Traits("{draws} bootstrap resamples", "resample", bootstrap=True),
    "test_set": Traits("one test set", "test set", same_rows=True, fixed_models=True),
    "forward": Traits("{splits:,} forward window{s}", "window", ordered=True, same_rows=True),
    "unknown_folds": Traits("folds not recorded{repeats}", "repeat", hides_folds=True, same_rows=True),
    "repeat_means": Traits(
        "the means of {draws} repeats",
        "repeat",
        hides_folds=True,
        no_interval="Means of repeats show only the effect of reshuffling, so they give no interval. "
        "Give the score of every fold.",
    ),
    "resamples": Traits(
        "{splits} resamples",
        no_interval="These splits are not K-fold CV and their share of test rows is unknown, so they give no "
        "interval. If they are random subsamples, give test_fraction.",
    ),
}
