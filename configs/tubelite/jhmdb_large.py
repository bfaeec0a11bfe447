# The small model's recipe on all of ConvNeXt-Pico, which stays under the paper's size.
_base_ = ['jhmdb_small.py']

model = dict(
    channels=192,
    backbone=dict(model_name='convnext_pico.d1_in1k'),
    loss_detection=dict(giou_weight=4.0),
)
