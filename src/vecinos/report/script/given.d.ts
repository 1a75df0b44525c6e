// What the page or the app defines before the scripts of this folder run. See predictions.py.
declare const data: any;
declare const hooks: Record<string, any>;
