apiVersion: example.settle.settle.github.io/v1
kind: Website
metadata:
  name: shop
spec:
  page: Open
