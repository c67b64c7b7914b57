def doubled(x):
    return 2 * x


def drops_tail(x):
    y = 2 * x
    y[4:] = 0
    return y


def loses_tags(op, inputs):
    return {}
