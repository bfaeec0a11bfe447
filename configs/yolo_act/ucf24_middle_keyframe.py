# The paper's Table 8, for ucf24_small.py's checkpoint: the middle detector alone, with no fusion.
_base_ = ['ucf24_small.py']

model = dict(linker=dict(phases=[1], durations=[0]))
