_base_ = ['../ucf24_small.py']

model = dict(context=None)
