_base_ = ['../ucf24_small.py']

model = dict(temporal=None)
