_base_ = ['from_imagenet.py']

model = dict(backbone=dict(pretrained=False), detector=dict(tower_channels=48))
load_from = 'ucf6-small'
