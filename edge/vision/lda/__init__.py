"""SAI-LDA: fruit, foliage and background without labels. See docs/sai-lda.md."""
