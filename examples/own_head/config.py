_base_ = [__import__('mmstad').config_path('tubelite/demo.py')]
custom_imports = dict(imports=['cosine_head'])

model = dict(head=dict(type='CosineHead', scale=12))
train_cfg = dict(max_epochs=10)
