MODEL_LABELLED = "model-labelled"
