"""The limits of size at which a fit changes its method. docs/large-data.md says what each costs."""


class Budget:
    sample_rows = 20_000
    """The random sample that column rules, layers and the target's description are learned from."""
    pilot_rows = 700
    """Every candidate is fitted to this many rows first."""
    learning_rows = 2_000
    """The most that hyperparameters are learned on in one piece, at cubic cost."""
    batch_rows = 1_000
    class_batch_rows = 600
    fewest_batches = 16
    most_batches = 30
    """Beyond that, they are learned from batches. Smaller ones would blur a rare class."""
    reference_rows = 200
    """On which hidden states are centred."""
    noise_rows = 8_000
    """From which a large table's varying noise is learned."""
    held_out_rows = 10_000
    """On which a stack is weighed."""
    exact_rows = 5_000
    """The most that one latent function is conditioned on exactly."""
    local_rows = 60_000
    """The most that are known one by one, to blocks and trees. Beyond it the sample is, and the rest enter sums."""
    block_rows = 1_500
    points_beside_blocks = 1_000
    points_alone = 2_000
    rough_points = 500
    """Inducing points: those that link blocks, those that stand alone, and those of a first pass."""
    share_for_classes = 0.4
    """Of the sizes of exact fits, of blocks and of the points beside them. A probit factorises each several times."""
    indicators = 5_000
    """The most groups whose levels a table keeps, where its blocks cannot."""
    indicator_cells = 20_000_000
    """Rows times crossed groups, up to which the first factor keeps its blocks."""
    neighbours = 64
    factor_cells = 150_000_000
    """Numbers in all the blocks' factors. Classes get their share of it."""
    fewest_rows_for_trees = 20
    trees = 128
    rows_a_tree = 4_000
    boosting_rounds = 500
    tree_calibration_rows = 4_000
    warm_up_rows = 5_000
    """A stream's rows are held back until there are this many to settle its column rules, layer and relevance."""
