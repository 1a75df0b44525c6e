# The job that `vecinos train` does on the chapter's table, in caret: Rscript chapter.R DATA.csv
suppressMessages(library(caret))
rows <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
resampling <- trainControl("repeatedcv", number = 10, repeats = 5, classProbs = TRUE,
                           summaryFunction = twoClassSummary)
fit <- train(CLS_PRO_pro13 ~ ., rows, method = "knn", metric = "ROC", trControl = resampling,
             preProcess = c("center", "scale"), tuneGrid = data.frame(k = c(1:10, 15, 20, 30, 50, 75, 100)))
print(fit)
print(confusionMatrix(predict(fit, rows), rows$CLS_PRO_pro13, positive = "S"))
