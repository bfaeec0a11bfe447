_base_ = ['from_imagenet.py']

model = dict(backbone=dict(pretrained=False))
load_from = 'jhmdb-small'
