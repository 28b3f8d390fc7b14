declare const SETTINGS: { assets: string; isAllowed: boolean; push: boolean };
